"""Who may connect to a server of this process. Linux only; needs no privileges."""
