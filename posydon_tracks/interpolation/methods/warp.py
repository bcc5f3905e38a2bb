"""Matching the rows of a template track to places on its neighbours.

Two curves are aligned elastically: matching a stretch of one to a stretch of the other gains
the geometric mean of their lengths, times the cosine of the angle between them.
Dynamic programming over the corners finds the best chain of matches, in which a feature that
only one track has is skipped.

The corners of all neighbours are laid end to end, with gaps that no stretch crosses, so that
the inner loops are long enough for vector instructions.
"""

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.shapes import IS_ON, TrackShapes

_ZERO, _ONE = np.float32(0), np.float32(1)
_OWN = 8  # a move over a corners of the template and b of a neighbour is coded as a * _OWN + b


@njit(cache=True)
def match_rows(
    shapes: TrackShapes, starts: np.ndarray, template: int, others: np.ndarray
) -> np.ndarray:
    """Return for each other node two fractional row numbers per row of the template, (m, 2, n).

    The first is where the template's step arrives and the second where the next one leaves;
    they differ where a feature of the other is skipped.
    """
    n_own, counts = shapes.n_corners[template], shapes.n_corners[others]
    ends = np.cumsum(counts + tuning.LONGEST_MATCH)
    laid_out = np.zeros(
        (shapes.corners.shape[1], (counts + tuning.LONGEST_MATCH).sum()), dtype=np.float32
    )
    for k, other in enumerate(others):
        for axis in range(len(laid_out)):
            source, target = shapes.corners[other, axis], laid_out[axis, ends[k] - counts[k] :]
            for at in range(counts[k]):
                target[at] = source[at]
    moves = _best_moves(shapes.corners[template, :, :n_own].copy(), laid_out, ends - counts, ends)

    own_rows = shapes.corner_rows[template, :n_own]
    places = np.zeros((len(others), 2, own_rows[-1] + 1))
    for k, other in enumerate(others):
        _follow(
            moves[:, ends[k] - counts[k] : ends[k]],
            own_rows,
            shapes.corner_rows[other],
            shapes.arc[starts[template] :],
            shapes.arc[starts[other] :],
            places[k],
        )
    return places


@njit(cache=True, fastmath=True, error_model="numpy")
def _inverse_root_chords(corners: np.ndarray) -> np.ndarray:
    """Return length^-1/2 of the chords that reach each corner from 1.._REACH corners back.

    A start or end of transfer is a stretch of its own, so a longer chord across one gets 0.
    """
    table = np.full((tuning.LONGEST_MATCH, corners.shape[1]), 1e-6, dtype=np.float32)
    for back in range(tuning.LONGEST_MATCH):
        squares = table[back, back + 1 :]
        for axis in range(len(corners)):
            ends, origins = corners[axis, back + 1 :], corners[axis]
            for at in range(len(ends)):
                squares[at] += (ends[at] - origins[at]) * (ends[at] - origins[at])
        for at in range(len(squares)):
            switches = back > 0 and corners[IS_ON, at] != corners[IS_ON, at + back + 1]
            squares[at] = _ZERO if switches else _ONE / np.sqrt(np.sqrt(squares[at]))
    return table


@njit(cache=True, fastmath=True, error_model="numpy")
def _best_moves(
    own: np.ndarray, others: np.ndarray, firsts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Return the last move of the best chain to each pair of corners, (n_own, width)."""
    n_own, width = own.shape[1], others.shape[1]
    own_chords, other_chords = _inverse_root_chords(own), _inverse_root_chords(others)
    products = _scalar_products(own, others)
    scores = np.full((n_own, width), -1e30, dtype=np.float32)
    moves = np.full((n_own, width), _OWN, dtype=np.int32)
    best = np.zeros(width, dtype=np.float32)
    for i in range(n_own):
        for a in range(1, min(i, tuning.LONGEST_MATCH) + 1):
            then, mine = i - a, own_chords[a - 1, i]
            for b in range(1, tuning.LONGEST_MATCH + 1):
                code = np.int32(a * _OWN + b)
                score, move, theirs = best[b:], moves[i, b:], other_chords[b - 1, b:]
                ahead, ahead_then = products[i, b:], products[then, b:]
                behind, behind_then, score_then = products[i], products[then], scores[then]
                for j in range(width - b):
                    product = ahead[j] - ahead_then[j] - behind[j] + behind_then[j]
                    tried = score_then[j] + mine * theirs[j] * product
                    last_move, last_score = move[j], score[j]
                    move[j] = code if tried > last_score else last_move
                    score[j] = max(tried, last_score)
        for k in range(len(firsts)):
            running = best[firsts[k]]
            for j in range(np.uint64(firsts[k]), np.uint64(ends[k])):
                moves[i, j] = 1 if running > best[j] else moves[i, j]
                scores[i, j] = best[j] = running = max(running, best[j])
    return moves


@njit(cache=True, fastmath=True, error_model="numpy")
def _scalar_products(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    products = np.zeros((own.shape[1], others.shape[1]), dtype=np.float32)
    for axis in range(len(own)):
        for i in range(own.shape[1]):
            mine = own[axis, i]
            for j in range(others.shape[1]):
                products[i, j] += mine * others[axis, j]
    return products


@njit(cache=True, error_model="numpy")
def _follow(
    moves: np.ndarray,
    own_rows: np.ndarray,
    other_rows: np.ndarray,
    own_arc: np.ndarray,
    other_arc: np.ndarray,
    places: np.ndarray,
) -> None:
    """Walk back along the moves; between matched corners, rows keep their share of the length."""
    i, j = moves.shape[0] - 1, moves.shape[1] - 1
    while i > 0:
        last, end = own_rows[i], other_rows[j]
        i, j = i - moves[i, j] // _OWN, j - moves[i, j] % _OWN
        first, at = own_rows[i], other_rows[j]
        if first == last:
            continue
        places[1, first], places[0, last] = at, end
        origin = other_arc[at]
        scale = (other_arc[end] - origin) / (own_arc[last] - own_arc[first])
        for row in range(first + 1, last):
            wanted = origin + scale * (own_arc[row] - own_arc[first])
            while at + 1 < end and other_arc[at + 1] <= wanted:
                at += 1
            share = (
                (wanted - other_arc[at]) / (other_arc[at + 1] - other_arc[at]) if at < end else 0
            )
            places[0, row] = places[1, row] = at + (share if share < 1 else 1)
