"""Every constant of the default method. ``docs/methods/tracks.md`` has the equations.

[tuned] ones were chosen by the errors on BPASS and on the stand-in's HMS-HMS and CO-HMS_RLO
grids, and [MESA] ones on eleven public MESA runs. [derived] ones follow from the reason given, or
only bound the cost. Lengths are in spacings of the grid unless they say otherwise.
"""

import itertools

import numpy as np

from posydon_tracks.interpolation.methods.kriging import Kernel

# Borders of overflow, in dex of the Roche lobe. All [derived] from the scales named.
BORDER_WIDTHS = (0.1, 0.02, 0.005)  # of the bounds that runs set, tightened in turn to about 1%
BORDER_BEND = 0.05  # the usual second difference of a border from one grid mass to the next
BORDER_WIDENING = 0.1  # the usual effect of the mass ratio, through winds
BORDER_SCATTER = 0.01  # of a measured border
BORDER_REACH = 0.3  # an orbit wider than this beyond a border is too unlike those on it
BORDER_THRESHOLD = 0.02  # how far from a filling of 1 a code may start the overflow

# Classes
CLASS_NODES = 32  # [tuned]
CLASS_UNANIMOUS = 12  # [derived] if this many nearest nodes agree, kriging is spared
CLASS_NODES_TESTED = 400  # [derived] cost
RADIUS_SLOPE = 0.6  # [derived] d log R / d log M on the main sequence
BORDER_GAP = 3.0  # [tuned] what a border of overflow adds to a distance
CLASS_SMOOTHNESS, CLASS_NOISE = 1.0, 0.1  # [tuned]
# Scales of the mass ratio and the lobe, from which each grid chooses; the first serve tiny grids.
CLASS_SCALES = np.array(list(itertools.product((1.0, 0.5, 2.0, 0.25, 4.0), (1.0, 0.5, 2.0))))
CLASS_SCALES_AVERAGED = 3  # [tuned] left-out nodes tell the best scales apart poorly

# Features of a track's shape, and what makes a difference of one a different shape. All [tuned].
FEATURE_SCALES = {
    "log time in overflow": 1.0,
    "share of life in overflow": 2.0,
    "episodes that matter": 1.5,
    "starts and ends of overflow": 0.2,
    "case A": 1.0,
    "ends on the main sequence": 1.0,
    "final central helium": 2.0,
    "ln final mass": 2.0,
    "ln final period": 0.7,
    "final log L": 1.0,
    "final log R": 0.7,
    "length of the HR track": 0.3,
    "mean log L along it": 3.0,
    "mean log R along it": 1.5,
}
MINOR_EPISODE = 0.01  # of the transferred mass

# Weights
CANDIDATES = 26  # [derived] the neighbours of a cell in a cubic lattice
MOST_BLENDED, LEAST_WEIGHT = 16, 1e-3  # [derived] cost: each node takes an alignment
MAIN_WEIGHT = 0.05  # [tuned] from which a node can be the template
FURTHEST_TREND = 1.5  # [derived] beyond a cell's diagonal, trends are followed no further
LOG_MASS_UNIT = 0.1  # [derived] dex of M2 that make about one spacing
VOTE_KERNEL = Kernel(0.4, 1.0, 1.5, slope=1.0, mass_slopes=(1.0, 0.0))  # [tuned]
VOTE_NOISE = 0.1  # [tuned]
TRACK_KERNEL = Kernel(0.2, 1.0, 3.0, 10.0, mass_slopes=(20.0, 2.0), mass_curvature=0.3)  # [tuned]
# A squared distance in features counts against the usual one among the neighbours. All [tuned].
USUAL_SCALE, USUAL_FLOOR, USUAL_POWER = 0.7, 0.03, 0.6
NOISE_POWER = 2.5  # [tuned] noise grows with this power of a squared difference
TRACK_NOISE = (1e-4, 0.05)  # [tuned] that of a like node, and its growth with the distance
# [tuned] The same, then the growth with a total's own difference: two ages, two of the transfer.
TOTAL_NOISE = np.array([*2 * [(2e-5, 0.005, 2.0)], *2 * [(2e-5, 0.01, 5.0)]])

# Alignment. A track is a curve in these columns, its age and its rate, with [tuned] scales.
CURVE_SCALES = {
    "S1_log_L": 2.0,
    "S1_log_R": 2.0,
    "S2_log_L": 0.5,
    "S2_log_R": 1.0,
    "S1_mass": 2.0,
    "S2_mass": 1.0,
    "orbital_period": 0.5,
    "S1_center_h1": 1.0,
    "S1_center_he4": 2.0,
}
AGE_SCALE, SWITCH_SCALE, RATE_SCALE = 2.0, 2.0, 0.2
MOST_CORNERS, CORNER_TOLERANCE = 32, 0.02  # [derived] cost
LONGEST_MATCH = 3  # [derived] cost: the most corners that one matched stretch spans

# Blend. All [derived]: they keep one mismatched neighbour from wrecking a row.
BLEND_MARGIN = 0.5  # by which smooth columns may leave the neighbours' range, as they are stored
LARGEST_RATE_CHANGE, LARGEST_HUGE_CHANGE = 2.0, 5.0  # in dex, and in asinh
LARGEST_STRETCH = 1.0  # in the logarithm of a step

# Totals
ONSET_SHARE = 0.1  # [MESA] of the transferred mass, at which the onset is timed
ONSET_PADDING = 0.5  # [MESA] lifetimes added to that age, whose logarithm plunges towards birth
TIME_SLACK = np.array([0.0, 0.002, 0.05])  # [MESA] onset and overflow time yield to the lifetime
STRETCH_ROUNDS = 3  # [derived] Newton steps
BALANCE_MARGIN, UNBALANCED = 0.002, 0.5  # [tuned] dex of the rate's integral over the mass lost

# Final values
ENVELOPE_MARGIN = 0.1  # [derived] by which a logarithm may leave the neighbours' range
# [tuned] Of ln CO core mass, ln mass, dex of spin and ln helium core mass.
FINAL_STAR_SCALES = np.array([10.0, 3.0, 2.0, 3.0])
LOG_SPINS = (-7.0, 1.5)  # [derived] of c J / (G M^2); beyond these, a remnant no longer changes
SAME_STAR = 0.01  # [derived] wide orbits leave many copies of a star, which would crowd others out
SAME_SPIN = 0.5  # [tuned] dex
REMNANT_KERNEL = Kernel(1.0, 1.0, 0.5, slope=1.0, mass_slopes=(1.0, 1.0))  # [tuned]
REMNANT_TYPE_NOISE, REMNANT_NOISE = 0.05, 0.01  # [tuned]
