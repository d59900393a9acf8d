"""Fits dr's weights.json. Run it after a change to the ranking, the vocabulary or the readers.

The ranking is fitted on the tuning questions, people's and the model-written, as a softmax over
each question's candidates, drawn towards the starting weights below: once with the embedding model
and once without. The confidence is then fitted, as a logistic regression, on people's tuning
questions and the model-written calibration questions. The other questions are never asked here.
"""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from dr_corpus import Question, model_folder, questions, toolbox
from dr_public import public_questions

from tar_tool_dr import embedding, ranking
from tar_tool_dr.asking import Inquiry
from tar_tool_dr.catalogue import Catalogue
from tar_tool_dr.readers import language_in
from tar_tool_dr.shortcuts import mentioned
from tar_tool_dr.surveys import Surveys
from tar_toolkit.workspace import Workspace

Features = Mapping[str, float]
Choice = list[tuple[Features, bool]]
"""A question's candidates, each with whether it is right."""

RANKING = {
    "anywhere": 3,
    "in_head": 3,
    "in_title": 2,
    "name_unasked": -0.5,
    "summary_asked": 1,
    "owner_unasked": -0.5,
    "pairs_in_body": 0.5,
    "named": 2,
    "used": 1,
    "length": 1,
    "depth": -0.5,
    "rank": -1,
    "deprecated": -1.5,
    "function": 0.5,
    "method": 0.3,
    "class": 0.3,
    "variable": -0.7,
    "property": -0.7,
    "interface": -0.5,
    "type": -0.3,
    "alias": -1,
    "standard": 0.5,
    "direct": 0.5,
    "project": 1,
    "section": 2,
}
CONFIDENCE = {"constant": -3, "share": 4, "in_head": 2, "unknown": -3}


def fit(choices: list[Choice], start: Features, pull: float, steps: int = 400) -> dict[str, float]:
    """The weights under which the right candidates are likeliest, by Adam."""
    names = sorted({*start, *(name for each in choices for found, _ in each for name in found)})
    choices = [each for each in choices if any(right for _, right in each)]
    values = np.array([[found.get(n, 0) for n in names] for each in choices for found, _ in each])
    right = np.array([right for each in choices for _, right in each])
    group = np.repeat(np.arange(len(choices)), list(map(len, choices)))
    origin = np.array([start.get(name, 0) for name in names], float)
    weights, mean, spread = origin.copy(), 0 * origin, 0 * origin
    for step in range(steps):
        odds = np.exp(values @ weights)
        total, good = np.bincount(group, odds)[group], np.bincount(group, odds * right)[group]
        slope = (odds / total - odds * right / good) @ values + pull * (weights - origin)
        mean += 0.2 * (slope - mean)
        spread += 0.05 * (slope**2 - spread)
        weights -= 0.15 * (1 - step / steps) * mean / (spread**0.5 + 1e-9)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


async def candidates(asked: list[Question]) -> list[Choice]:
    """With all their features, the embedding model's too."""
    found: list[Choice] = []
    model = embedding.load(model_folder())
    for name in dict.fromkeys(question.project for question in asked):
        async with toolbox(name) as box:
            tree = box.context.service(Workspace).scan()
            survey = await box.context.service(Surveys).take(None, tree)
            inquiry = Inquiry(box.context, survey, tree, 5)
            catalogue = Catalogue(await inquiry.everything())
            assert not inquiry.gaps, inquiry.gaps
            for question in (each for each in asked if each.project == name):
                _, text = language_in(question.text)
                ranked = ranking.Search(text, catalogue, mentioned(text, survey.sources)).ranked()
                found.append([])
                for each in ranking.by_meaning(text, ranked, model):
                    entry = each.index.entry(each.at)
                    names = (
                        [entry.path] if entry.kind == "section" else [entry.name, *entry.aliases]
                    )
                    found[-1].append((each.features, question.accepts(names)))
    return found


async def first_answers(asked: list[Question]) -> list[Choice]:
    """A logistic regression is a choice between the evidence and nothing."""
    found: list[Choice] = []
    for name in dict.fromkeys(question.project for question in asked):
        async with toolbox(name) as box:
            for question in (each for each in asked if each.project == name):
                data = (await box.call("dr", {"query": question.text})).data
                if data["results"] and data["evidence"]:
                    right = question.place(data["results"]) == 1
                    found.append([(data["evidence"], right), ({}, not right)])
    return found


async def main() -> None:
    weights = ranking.weights()
    people = [each for each in public_questions() if each.part == "tuning"]
    choices = await candidates(people + [each for each in questions() if each.part == "tuning"])
    weights["ranking_by_meaning"] = fit(choices, RANKING, pull=0.5)
    by_words: list[Choice] = [
        [({k: v for k, v in features.items() if k != "meaning"}, right) for features, right in each]
        for each in choices
    ]
    weights["ranking"] = fit(by_words, RANKING, pull=0.5)
    written = [each for each in questions() if each.part == "calibration"]
    calibration = await first_answers(people + written)
    weights["confidence"] = fit(calibration, CONFIDENCE, pull=0.2)
    Path(ranking.__file__).with_name("weights.json").write_text(
        json.dumps(weights, indent=1) + "\n"
    )


if __name__ == "__main__":
    asyncio.run(main())
