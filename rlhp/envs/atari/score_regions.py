"""Where each Atari game draws its score, so that it can be hidden from the reward predictor.

Boxes are (top, bottom, left, right) in pixels of the game's own screen, half-open. Screens are
160 pixels wide and 210 to 250 high. The boxes were located by a model looking at screenshots of
random play, so they are unchecked on the later levels of a game.
"""

from __future__ import annotations

# Keyed by ROM id. A game that shows no score has no row.
SCORE_REGIONS: dict[str, tuple[int, int, int, int]] = {
    "air_raid": (0, 22, 0, 160),
    "alien": (174, 185, 0, 160),
    "amidar": (174, 186, 0, 160),
    "assault": (0, 12, 0, 160),
    "asterix": (182, 194, 0, 160),
    "asteroids": (0, 17, 0, 160),
    "atlantis": (187, 201, 0, 160),
    "atlantis2": (187, 201, 0, 160),
    "bank_heist": (177, 188, 0, 160),
    "battle_zone": (177, 189, 0, 160),
    "beam_rider": (0, 41, 0, 160),  # with the count of enemy ships left, which falls at each kill
    "berzerk": (181, 192, 0, 160),
    "blackjack": (42, 56, 0, 160),  # chips
    "bowling": (17, 36, 0, 160),
    "boxing": (0, 14, 0, 160),
    "breakout": (0, 17, 0, 160),
    "carnival": (0, 13, 0, 160),
    "casino": (51, 65, 0, 160),  # chips
    "centipede": (185, 196, 0, 160),
    "chopper_command": (14, 24, 0, 160),
    "crazy_climber": (32, 42, 0, 160),
    "crossbow": (183, 196, 0, 160),
    "darkchambers": (159, 171, 0, 160),
    "defender": (175, 186, 0, 160),
    "demon_attack": (0, 17, 0, 160),
    "donkey_kong": (0, 15, 0, 160),  # the score alternates with the bonus timer
    "double_dunk": (0, 17, 0, 160),
    "elevator_action": (175, 186, 0, 160),
    "enduro": (160, 210, 0, 160),  # the whole speedometer
    "entombed": (191, 203, 0, 160),
    "et": (169, 185, 0, 160),  # energy
    "fishing_derby": (0, 18, 0, 160),
    "flag_capture": (0, 20, 0, 160),
    "freeway": (0, 14, 0, 160),
    "frogger": (0, 10, 0, 160),
    "frostbite": (0, 20, 0, 160),
    "galaxian": (0, 13, 0, 160),
    "gopher": (0, 21, 0, 160),
    "gravitar": (0, 14, 0, 160),
    "hangman": (0, 25, 0, 160),
    "haunted_house": (174, 187, 0, 160),  # matches used
    "hero": (178, 189, 0, 160),
    "human_cannonball": (0, 19, 0, 160),
    "ice_hockey": (13, 23, 0, 160),
    "jamesbond": (0, 25, 0, 160),
    "journey_escape": (0, 16, 0, 160),
    "kaboom": (0, 17, 0, 160),
    "kangaroo": (181, 192, 0, 160),
    "keystone_kapers": (29, 41, 0, 160),
    "king_kong": (18, 39, 0, 80),
    "klax": (0, 27, 0, 160),
    "koolaid": (0, 12, 0, 160),
    "krull": (175, 186, 0, 160),
    "kung_fu_master": (19, 29, 0, 160),
    "laser_gates": (116, 130, 0, 160),
    "lost_luggage": (183, 197, 0, 160),
    "mario_bros": (0, 22, 0, 160),
    "miniature_golf": (0, 22, 0, 160),  # strokes
    "montezuma_revenge": (0, 15, 0, 160),
    "mr_do": (0, 18, 0, 160),
    "ms_pacman": (185, 197, 0, 160),
    "name_this_game": (179, 192, 0, 160),
    "othello": (0, 16, 0, 160),
    "pacman": (205, 217, 0, 160),
    "phoenix": (0, 13, 0, 160),
    "pitfall": (0, 19, 0, 160),
    "pitfall2": (0, 20, 0, 160),
    "pong": (0, 24, 0, 160),
    "pooyan": (0, 15, 0, 160),
    "private_eye": (0, 18, 0, 160),
    "qbert": (0, 14, 30, 74),
    "riverraid": (164, 175, 0, 160),
    "road_runner": (0, 14, 0, 160),  # the top of the screen cuts the digits off
    "robotank": (0, 37, 0, 160),  # one tank icon per kill
    "seaquest": (0, 19, 0, 160),
    "sir_lancelot": (195, 210, 0, 160),
    "skiing": (0, 25, 0, 160),  # gates left and the clock
    "solaris": (0, 15, 0, 160),
    "space_invaders": (0, 22, 0, 160),
    "space_war": (28, 42, 0, 160),
    "star_gunner": (0, 23, 0, 160),
    "superman": (0, 20, 0, 160),  # the clock
    "surround": (0, 23, 0, 160),
    "tennis": (0, 14, 0, 160),
    "tetris": (25, 69, 92, 160),
    "time_pilot": (0, 18, 0, 160),
    "trondead": (18, 29, 0, 160),
    "turmoil": (0, 31, 0, 160),
    "tutankham": (183, 196, 0, 160),
    "up_n_down": (0, 14, 0, 160),
    "venture": (0, 19, 0, 160),
    "video_cube": (178, 189, 0, 160),  # moves made
    "video_pinball": (0, 16, 0, 160),
    "wizard_of_wor": (0, 12, 0, 160),
    "yars_revenge": (47, 56, 54, 103),  # in the playing field; drawn only between lives
    "zaxxon": (0, 20, 0, 160),
}

# ROMs that ale-py cannot load for one player: loading one exits the process.
TWO_PLAYER_ONLY: frozenset[str] = frozenset({"combat", "joust", "maze_craze", "warlords"})
HIDDEN_BY_THE_ORIGINAL = {"enduro"}  # it left every other game's score on the screen
