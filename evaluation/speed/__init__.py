"""The speed benchmark. Each `time_` module races one feature against its peers."""
