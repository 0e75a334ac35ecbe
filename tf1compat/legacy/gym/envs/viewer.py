"""A window for `render("human")`. Old gym drew with pyglet; gymnasium brings pygame."""

from __future__ import annotations

import warnings
from typing import Any


class SimpleImageViewer:
    def __init__(self, display: Any = None, maxwidth: int = 500) -> None:
        self.isopen = False

    def imshow(self, image: Any) -> None:
        """Show an RGB image, `[height, width, 3]`."""
        import pygame

        picture = pygame.surfarray.make_surface(image.swapaxes(0, 1))
        try:
            pygame.display.init()
            window = pygame.display.get_surface()
            if window is None or window.get_size() != picture.get_size():
                window = pygame.display.set_mode(picture.get_size())
        except pygame.error as error:
            # Many old programs render as they train, with no flag to turn it off.
            warnings.warn(f"Nothing is shown, because no window opens: {error}", stacklevel=1)
            return
        self.isopen = True
        window.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()

    def close(self) -> None:
        if self.isopen:
            import pygame

            pygame.display.quit()
            self.isopen = False
