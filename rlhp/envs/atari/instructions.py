"""For some games, what the page tells labellers: which figure is the agent, and what counts as good."""

from __future__ import annotations

INSTRUCTIONS = {
    "beam_rider": "The agent is the ship at the bottom. Prefer the clip in which it shoots more of the "
    "white saucers, and is not hit.",
    "boxing": "The agent is the white boxer. Prefer the clip in which it lands more punches on the "
    "other's head, and takes fewer.",
    "breakout": "The agent is the paddle at the bottom. Prefer the clip in which more bricks break, "
    "and the ball is not lost.",
    "enduro": "The agent is the car at the bottom of the road. Prefer the clip in which it passes more "
    "cars, and fewer pass it.",
    "freeway": "The agent is the chicken on the left. Prefer the clip in which it reaches the top of "
    "the road, or else gets further up.",
    "pong": "The agent is the green paddle on the right. It is good when the ball passes the left "
    "paddle, and bad when it passes the green one.",
    "qbert": "The agent is the orange figure with the snout. Prefer the clip in which it changes the "
    "colour of more cubes, and neither falls nor is caught.",
    "seaquest": "The agent is the yellow submarine. Prefer the clip in which it shoots more sharks and "
    "submarines, and is neither hit nor out of oxygen.",
}
