from mapledger.cli import main

main()
