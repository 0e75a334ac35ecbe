"""Sessions: devices, retries, exactly-once steps and fork safety."""
