"""Studies described in YAML: their schema, data, runner, metrics and report."""
