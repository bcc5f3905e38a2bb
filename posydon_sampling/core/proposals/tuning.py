"""Every constant of the adaptive method. ``docs/methods/sampling.md`` has the equations.

[tuned] ones were chosen by the errors on the six analytic and two frozen COSMIC targets of the
benchmarks, and [narrow] ones on tiny boxes that only near misses lead to. [bins] ones were
chosen on frozen copies of the cheap X-ray simulator and of COSMIC's masses and delay times.
[observed] ones were chosen on mock observed systems. [derived] ones follow from the reason given,
or only bound the cost.
"""

# Generations
SMALLEST_GENERATION, GROWTH = 100, 0.2  # [tuned] draws, and their share of those so far
GROWTH_IF_OBSERVED = 0.1  # [observed] a newly found part of a posterior is then learnt sooner
STALE_TRUST = 0.2  # [tuned] what a draw of a warm start from an unlike run counts for

# The forecast that sets each generation's share
DRAWS_PER_GAIN = 500  # [tuned] this many more to learn from add the worth of one prior draw
SLOW_GAIN, SLOW_POWER = 0.25, 0.3  # [tuned] from this gain times the rate, growth has this power
HITS_TO_GAIN = 3  # [tuned] a run that ends with fewer learns nothing
HITS_TO_ARRIVE = 10  # [narrow] with this many, the draws have closed in on the target
WORTH_ON_THE_WAY = 0.01  # [narrow] of a draw made before that

# Training sets
NEAREST, NEAREST_ONE_IN = 30, 10  # [narrow] the most misses that stand in for hits
LEVEL_RATIO, MOST_WIDER_REGIONS = 10.0, 3  # [narrow] in prior mass, from one region to the next

# Hits of unequal importance, which is 1 on average
LEAST_IMPORTANCE = 0.15  # [bins] lesser hits are drawn as if they had this, for the total rate
LEAST_RANGE = 1.5  # [derived] within this factor, steering by importance gains under 5%
LEVEL_STEP, MOST_LEVEL_STEPS = 5.0, 3  # [bins] in importance, from one level to the next
LEVEL_LOG_ODDS = -2.0  # [bins] that a hit far from all known ones gets to the next level
NEIGHBOUR_BIN = 0.4  # [bins] from 1 / 0.4**2 times rarer, a bin lends importance to the next
SLABS, SLAB_LENGTH = 12, 2.0  # [bins] Gaussians along each dimension; their width in the others
SLAB_BLUR = 0.5  # [bins] of the draws' spacing, which is finer along one dimension alone
STRETCH = 0.4  # [bins] how far each axis is moved towards the quantiles of the hits
MOST_PIECES, HITS_PER_PIECE = 12, 4  # [derived] cost and noise, of a stretched axis
LEAST_PIECE = 0.01  # [derived] of an even piece; keeps the stretch finite if hits coincide
FITS = 2  # [bins] mixed in one proposal

# The tail of an axis that the bins follow
TAIL_PORTION, WIDEST_TAIL = 0.2, 0.1  # [derived] costs other bins a quarter; a wider one gains less
HITS_FOR_TAIL, LEAST_TREND = 15, 0.7  # [derived] chance seldom gives so many this correlation
TAIL_HITS = 0.05  # [bins] the share of the rate that lies within the tail
RARE_OUTER_BIN = 0.01  # [derived] of the worth; the model serves a fuller one

# Dimensions
ALWAYS_STEERED = 3  # [derived] two masses and the period
FEWEST_HITS_TO_TEST, MOST_HITS_TO_TEST = 8, 300  # [derived] noise and cost
IDLE_GAP, GAP_SCATTER = 0.3, 0.24  # [derived] two uniform numbers differ by 0.33 +- 0.24
DEGREE, SIGNIFICANCE, MOST_TERMS = 3, 3.5, 48  # [tuned] of the polynomial terms; in sigma

# The Gaussian basis
CLUSTER_COUNTS, HITS_PER_CLUSTER = (1, 3, 9, 27, 81), 3  # [tuned]
MOST_CLUSTERED_HITS = 1500  # [derived] cost
CLUSTER_BLUR = 0.5  # [tuned] scatter added to a cluster, in squared spacings of the draws
WIDENING, NARROWING = 3.0, 2.0  # [tuned] of a Gaussian over its cluster, and over its density
LONE_WIDTH, LONE_HITS = 4.0, 16  # [tuned] in spacings of the draws; hits with their own Gaussian
NARROWEST = 1e-6  # [derived] keeps a covariance invertible
# The expected change of the log odds by each kind of term, which sets its penalty
LONE_SCALE, CLUSTER_SCALE, TERM_SCALE = 3.0, 1.3, 0.5  # [tuned]
LONE_HITS_IF_NARROW, CLUSTER_SCALE_IF_NARROW = 4, 2.9  # [narrow]

# The logistic regression
BACKGROUND_HITS = 0.1  # [tuned] expected of all draws, far from every Gaussian
MOST_ROWS, PILOT_ROWS, FINAL_ROWS = 40_000, 1500, 4000  # [derived] cost
FAR_MISS = 0.05  # [tuned] the priority of a miss outside every Gaussian, in the pilot fit
RESIDUAL_POWER, LEAST_RESIDUAL = 0.7, 1e-3  # [tuned] the priority of a row in the final fit
NEWTON_STEPS, LONGEST_STEP = 25, 20.0  # [derived] cost; in log odds, against overflow
HAZE = 0.2  # [narrow] lower probabilities are suppressed

# The proposal
POWERS = {"precision": 0.5, "hits": 0.8}  # [derived] 0.5 gives the least variance; 0.8 is [tuned]
DEFENCE = {"precision": (0.15, 0.7), "hits": (0.1, 0.3)}  # [tuned] limits of the prior's share
NARROW_DEFENCE = 0.2  # [narrow]
ON_LEADS = 0.6, 0.04  # [observed] the share that follows leads: on the way, and after arrival
CANDIDATES, PILOT_CANDIDATES = 8, 4096  # [derived] cost: for each draw, and to fit their mixture
UNIFORM_CANDIDATES, EVEN_CANDIDATES = 0.25, 0.2  # [tuned] from the prior; from all Gaussians alike
