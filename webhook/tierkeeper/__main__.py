from tierkeeper.cli.main import main

main()
