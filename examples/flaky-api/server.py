"""An API with moods, on loopback. It writes its address to api.env, and each request to a log."""

import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ANSWERS = {"quotes": [429, 503, 401, 200], "shop": [503, 200]}
asked = Counter()


class Moody(BaseHTTPRequestHandler):
    def do_GET(self):
        answers = ANSWERS[self.path.split("/")[1]]
        status = answers[min(asked[self.path], len(answers) - 1)]
        asked[self.path] += 1
        print(f"{time.time():.3f} {self.path} {status}", flush=True)
        self.send_response_only(status)
        if status == 429:
            self.send_header("Retry-After", "3")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")


HTTPServer.request_queue_size = 16
with HTTPServer(("127.0.0.1", 0), Moody) as server:
    Path("api.env").write_text(f"API=http://127.0.0.1:{server.server_port}\n")
    server.serve_forever()
