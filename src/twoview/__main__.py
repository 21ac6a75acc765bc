from twoview.cli import main

main()
