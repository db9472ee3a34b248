from motjuste.cli import main

main()
