"""The `corral` command. It imports no server until it has to start one."""
