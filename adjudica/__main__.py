from adjudica.cli import main

main()
