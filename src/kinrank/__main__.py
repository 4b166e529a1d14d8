from kinrank.cli import main

main()
