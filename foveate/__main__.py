from foveate.cli.main import main

main()
