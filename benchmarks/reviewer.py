"""A scripted reviewer, which answers the review's questions from the ground truth.

It has only the answers that the page offers for each question, and every question counts, also one
that it cannot answer.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from phenomot.corrections import actions
from phenomot.corrections.queue import questions
from phenomot.corrections.queue.doubts import Doubt
from phenomot.data.boxes import ious


class Reviewer:
    """Knows which true object each box of a review's sequences shows."""

    def __init__(self, review, truths):
        self.review = review
        self.objects = {
            name: _objects(review.session(name).tracks, truth) for name, truth in truths.items()
        }
        self.asked = set()

    def worst_first(self):
        """Yield the top of the queue as it is after each answer, as the page does."""
        for name in self.objects:
            self.review.survey(name)
        while True:
            queue = ((one.sequence, one.before, one.after) for one in self.review.queue())
            if (key := next((key for key in queue if key not in self.asked), None)) is None:
                return
            self.asked.add(key)
            doubts = self.review.doubts(key[0])[1]
            yield key[0], next(one for one in doubts if (one.before, one.after) == key[1:])

    def at_random(self, seed=0):
        """Yield the same kind of question about links drawn at random from all tracks."""
        links = [
            (name, row)
            for name in self.objects
            for rows in self.review.session(name).tracks.members.values()
            for row in rows[1:].tolist()
        ]
        for i in np.random.default_rng(seed).permutation(len(links)):
            name, row = links[i]
            if (before := int(self.review.session(name).tracks.previous[row])) >= 0:
                yield name, Doubt("swap", before, row, -1, 0.0, 0, 0.0)

    def shuffled(self, seed=0):
        """Yield the doubts that the queue holds at the start, in a random order."""
        doubts = [
            (name, one) for name in self.objects for one in self.review.doubts(name)[0].ranked()
        ]
        for i in np.random.default_rng(seed).permutation(len(doubts)):
            name, doubt = doubts[i]
            if (self.review.session(name).tracks.track[[doubt.before, doubt.after]] >= 0).all():
                yield name, doubt

    def answer(self, name, doubt):
        """Press the key that the truth calls for, or skip."""
        session, objects = self.review.session(name), self.objects[name]
        tracks = session.tracks
        if doubt.kind == "false track":
            track = int(tracks.track[doubt.before])
            is_real = np.mean(objects[tracks.members[track]] >= 0) >= 0.5
            session.edit(questions.real if is_real else actions.delete_track, track=track)
            return
        if (wanted := objects[doubt.before]) < 0:
            session.edit(actions.delete, row=doubt.before)
            return
        shown = questions.choices(self.review.doubts(name)[0], doubt)
        if right := [row for row in shown if objects[row] == wanted]:
            session.edit(questions.same, before=doubt.before, after=right[0])
        elif objects[doubt.after] >= 0:
            session.edit(questions.different, before=doubt.before, after=doubt.after)


def _objects(tracks, truth):
    """Return the true identity of each row, or -1.

    Boxes are matched as the count of switches matches them: of two that both cover an object, it
    is the one whose track had the object before.
    """
    objects, held = np.full(len(tracks.step), -1), np.full(truth.tracks.max(initial=0) + 1, -1)
    steps, boxes, identities = tracks.base.clock.index(truth.frames), truth.boxes, truth.tracks
    for step in range(len(tracks.base.clock)):
        rows, true = tracks.rows_at(step), np.flatnonzero(steps == step)
        rows = rows[tracks.tracks_of(rows) >= 0]
        numbers, overlap = (
            tracks.tracks_of(rows),
            ious(tracks.boxes[rows, None], boxes[true][None]),
        )
        gain = np.where(
            overlap >= 0.5, overlap + 2 * (numbers[:, None] == held[identities[true]]), 0
        )
        mine, theirs = linear_sum_assignment(-gain)
        mine, theirs = (one[gain[mine, theirs] > 0] for one in (mine, theirs))
        objects[rows[mine]] = identities[true[theirs]]
        held[identities[true[theirs]]] = numbers[mine]
    return objects
