"""Reads scrapes with the official Python client's parsers."""

from prometheus_client import parser
from prometheus_client.openmetrics import parser as open_metrics_parser


class Series(dict):
    """Values by (name, frozenset of labels). Bad UTF-8, a repeated series or a split family fails."""

    def __init__(self, body, open_metrics=False):
        text = body if isinstance(body, str) else body.decode()
        families = list(
            (open_metrics_parser if open_metrics else parser).text_string_to_metric_families(text)
        )
        headers = [line.split()[2] for line in text.split("\n") if line.startswith("# TYPE ")]
        assert len(headers) == len(set(headers)), "a family has two TYPE lines"
        self.types = {}
        for family in families:
            for sample in family.samples:
                key = (sample.name, frozenset(sample.labels.items()))
                assert key not in self, f"{key} is there twice"
                self[key] = sample.value
                self.types[sample.name] = family.type

    def select(self, metric, /, **labels):
        """The (labels, value) of each series of `metric` that has these labels."""
        return [
            (dict(has), value)
            for (name, has), value in self.items()
            if name == metric and has >= set(labels.items())
        ]

    def one(self, metric, /, **labels):
        ((_, value),) = self.select(metric, **labels)
        return value

    def total(self, metric, /, **labels):
        found = self.select(metric, **labels)
        assert found, f"no {metric} with {labels}"
        return sum(value for _, value in found)

    def label_values(self, metric, label):
        return {labels[label] for labels, _ in self.select(metric)}

    def names(self):
        return {name for name, _ in self}

    def source(self, name):
        """A source's state and reason."""
        ((labels, _),) = self.select("rigwatch_source_status", rigwatch_source=name)
        return labels["rigwatch_source_state"], labels.get("rigwatch_source_reason", "")
