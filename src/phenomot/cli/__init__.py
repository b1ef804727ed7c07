"""The `phenomot` command: one module per subcommand, each with no logic of its own."""
