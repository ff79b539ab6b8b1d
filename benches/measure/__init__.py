"""The benchmark that `benches/run` starts. Each module of `rows` measures one row of its table."""
