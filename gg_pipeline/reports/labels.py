"""The pages' wording for the codes in the tables."""

ADVICE = {
    "acceleration": "Pull away gently and build speed gradually",
    "right_turn_acceleration": "Finish right turns before speeding up",
    "right_cornering": "Take right-hand bends more slowly",
    "right_turn_braking": "Finish braking before turning right",
    "braking": "Leave a longer gap and start slowing earlier",
    "left_turn_braking": "Finish braking before turning left",
    "left_cornering": "Take left-hand bends more slowly",
    "left_turn_acceleration": "Finish left turns before speeding up",
}

MODELS = {
    "fuzzy": "Fuzzy rules",
    "ann": "Neural network",
    "svm": "Support vector machine",
    "rf": "Random forest",
    "knn": "Nearest neighbours",
    "majority": "Always the most common style",
}

SENSORS = {
    "gps": "GPS",
    "accelerometer": "Accelerometer",
    "accelerometer+gps": "Accelerometer and GPS",
    "speed_only": "Speed only (not scored)",
    "sparse_gps": "Sparse GPS (not scored)",
}
