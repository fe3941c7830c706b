from bitnear_server.cli import main

main()
