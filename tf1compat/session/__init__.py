"""Sessions: devices, retries, exactly-once steps and fork safety."""

from tf1compat.core.exports import lazily

__getattr__ = lazily(__name__, {"Session": "session"})
