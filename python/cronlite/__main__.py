from cronlite.cli import main

main()
