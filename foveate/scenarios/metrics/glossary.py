"""Each metric in words, with its unit and which way is better."""

from typing import Literal, NamedTuple

SHARE = "0 to 1"


class Meaning(NamedTuple):
    name: str
    unit: str = SHARE
    better: Literal["higher", "lower", ""] = "higher"

    @property
    def scale(self) -> str:
        return "; ".join(filter(None, [self.unit, self.better and f"{self.better} is better"]))


MEANINGS = {
    "map": Meaning("Mean average precision"),
    "map_small": Meaning("Mean average precision for small things"),
    "precision@": Meaning("Share of the first {} hits that are right"),
    "recall@": Meaning("Share of the right images that are in the first {}"),
    "boxed": Meaning("Share of the right hits in the first ten that are tightly boxed"),
    "judged_similar_if_relevant": Meaning("Share of the right images that are judged similar"),
    "judged_similar_if_not": Meaning("Share of the wrong images that are judged similar", better="lower"),
    "decided_after_3": Meaning("Share of the images that are decided after three FOAs", better=""),
    "foas_heard": Meaning("FOAs heard before a verdict", "an image", "lower"),
    "woken": Meaning("Share of the agents that wake", better="lower"),
    "tokens_emitted": Meaning("Tokens emitted", "a search", "lower"),
    "tokens_delayed": Meaning("Tokens delayed", "a search", ""),
    "looks": Meaning("Closer looks", "a search", "lower"),
    "decision_ms": Meaning("Reaction time: when the policy stops the search", "virtual ms", "lower"),
    "virtual_ms": Meaning("Virtual time", "ms", "lower"),
    "ap50": Meaning("Average precision of the boxes at IoU 0.5"),
    "precision": Meaning("Share of the accepted boxes that are right"),
    "recall": Meaning("Share of the true boxes that are accepted"),
    "f1": Meaning("F1 of the accepted boxes"),
    "ap": Meaning("Average precision of the finds"),
    "success": Meaning("Tightness of the first find"),
    "targets_accepted": Meaning("Share of the targets that are accepted"),
    "false_alarm": Meaning("Share of the trials with no target that accept something", better="lower"),
    "reaction_ms": Meaning("Reaction time of right answers", "virtual ms", "lower"),
    "fixations": Meaning("Fixations", "a trial", "lower"),
    "targets_fixated": Meaning("Share of the targets that are fixated"),
    "visits_on_target": Meaning("Share of the fixations that are on a target"),
    "first_on_target": Meaning("Share of the first fixations that are on a target"),
    "fixations_to_target": Meaning("Fixations until the first target", "a trial that gets there", "lower"),
    "visit_score": Meaning("Score of a fixation", better=""),
    "score_on_target": Meaning("Score of a fixation on a target"),
    "score_off_target": Meaning("Score of a fixation off the targets", better="lower"),
    "recognition_error": Meaning("Share of the fixations that are misjudged", better="lower"),
    "found@": Meaning("Share of the targets reached within {} saccades", better=""),
    "gap": Meaning("Gap from people's share of targets reached", better="lower"),
    "sequence": Meaning("Likeness to people's order of places"),
    "multimatch_shape": Meaning("MultiMatch: the shape of the path"),
    "multimatch_direction": Meaning("MultiMatch: the direction of saccades"),
    "multimatch_length": Meaning("MultiMatch: the length of saccades"),
    "multimatch_position": Meaning("MultiMatch: the place of fixations"),
    "auc": Meaning("Area under the ROC curve", "0.5 is chance"),
    "sauc": Meaning("Shuffled AUC, which discounts the centre", "0.5 is chance"),
    "nss": Meaning("Normalised scanpath saliency", "standard deviations"),
    "cc": Meaning("Correlation with people's map", "-1 to 1"),
    "information_gain": Meaning("Information gain over the centre", "bits a fixation"),
    "foas": Meaning("FOAs", "an image", ""),
    "first_fire_ms": Meaning("Time of the first FOA", "virtual ms", ""),
}


def meaning(metric: str) -> Meaning:
    stem, at, depth = metric.partition("@")
    known = MEANINGS[stem + at]
    return known._replace(name=known.name.format(depth))
