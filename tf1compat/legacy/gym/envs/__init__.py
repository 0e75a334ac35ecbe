"""The environments that old gym came with, on gymnasium and ale-py."""
