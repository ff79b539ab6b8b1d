"""The rows of the table: functions from a `Bench` to a `Result`."""
