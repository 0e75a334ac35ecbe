"""`contrib.learn.ModeKeys`, which programs use without any Estimator."""


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"
