"""The constants of the emulator. [tuned] ones were chosen on mock observed systems."""

FEWEST_OF_THE_KIND = 30  # [tuned] binaries of the right kind to start from

# Tolerances, as shares of the population's spread
NEAR_COUNT = 25  # [tuned] the tightest tolerance has this many effective draws
PRIOR_COUNT = 8  # [tuned] the widest would hold this many prior draws
MIDDLE = 30  # [tuned] the middle one is at most the root of this below the widest
LEAP = 0.2  # [tuned] the next draws aim at this share of the tightest tolerance

# The share of the draws that follow each density; the prior gets the rest
PORTIONS = (0.55, 0.15, 0.05, 0.04)  # [tuned] the anchored score; each tolerance, tightest first
SMOOTH_PORTION = 0.15  # [tuned] the candidates' mixture, which has no holes

# The anchor
SCORE_POWER, ANCHOR_POWER = 0.6, 0.3  # [tuned] of the two factors of the anchored score
CLAIM_POWER = 0.6  # [tuned] of a draw's posterior weight, with which it counts in the anchor

# Regression
MEMBERS, FIT_ROWS, MOST_PATCHES = 280, 400, 12  # [derived] cost: draws in a patch, and with its rim
LENGTH = 1.5  # [tuned] of the kernel, in standard deviations of the draws
FIRST_ROUNDS, PATCH_ROUNDS, LABEL_ROUNDS = 3, 2, 2  # [tuned] fits that each refine the metric
METRIC_POWER = 0.3  # [tuned] 0.5 would scale each direction by the output's slope along it
LEAST_NOISE, NOISE_SHARE = 1e-4, 0.1  # [tuned] in the variance of the output; of a row's own error
LABEL_NOISE = 0.05  # [tuned] of whether a draw is of the right kind
LEAST_SQUARE = 0.02  # [tuned] added to a squared distance, so that no one neighbour decides a mean
DOUBT_POWER = 0.7  # [tuned] the true error of a feature varies less than its estimate

# The score
ERROR_FACTORS = {1.2: 0.6, 3.5: 0.3, 10.0: 0.1}  # [tuned] of a predicted error, and their chances
LEAST_WIDTH = 1.2  # [tuned] in measured errors; a little too wide costs less than too narrow
BEND = 0.3  # [tuned] how far a history strays sideways, as a share of its drift
LEAST_CHANCE = 0.01  # [tuned] of being of the right kind

# Candidates
CANDIDATES, PILOT_CANDIDATES, PILOT_ROUNDS = 64, 4096, 3  # [derived] cost
ANCHOR_CANDIDATES = 0.25  # [tuned] their share that comes from the anchor
HEAVIEST = 0.02  # [tuned] the share of the weight at which a pilot candidate is capped
MOST_GAUSSIANS, POINTS_PER_GAUSSIAN = 20, 15  # [tuned]
WIDENINGS, WIDE_SHARE = (1.1, 1.9), 0.25  # [tuned] each Gaussian comes in two widths
KNEES = (30, 1, 0.3, 0.1, 0.03)  # [derived] to choose from, in standard deviations; 30 is linear
USUAL = 0.3  # [tuned] the common shape counts as this many points for each dimension
LEAST_VARIANCE = 1e-6  # [derived] keeps a covariance invertible
IDLE_CHANGE = 0.4  # [tuned] a dimension that changes the log of the score by less is left uniform
