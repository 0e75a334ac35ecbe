def nvidia_smi(folder, script):
    """Stand in for the driver's program, for whoever has `folder` on PATH."""
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)
