name: warehouse
profile: warehouse
flags:
  send_anonymous_usage_stats: false
  version_check: false
  use_colors: false
