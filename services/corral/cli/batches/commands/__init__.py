"""The subcommands of `corral batch`."""
