from claude_safe.cli import main

main()
