"""The few names and values that random objects are made of. Few, so that they collide."""

import random

from devkit.builders import HOSTNAME, ZONE

NODE_NAMES = [f"n{index}" for index in range(8)]
NAMESPACES = ["default", "red", "blue"]
NAMESPACE_LABELS = {"team": ["a", "b"], "env": ["prod", ""]}
POD_LABELS = {"app": ["web", "db"], "tier": ["front", ""], "rev": ["1", "2"]}
# "010" is ten to Go and to Python; the last two are integers to Python alone.
GENERATIONS = ["1", "2", "3", "010", "new", "1_0", "9223372036854775808"]
NODE_LABELS = {ZONE: ["z0", "z1", "z2"], "rack": ["r0", "r1", ""], "disk": ["ssd", "hdd"], "gen": GENERATIONS}
TOPOLOGY_KEYS = [HOSTNAME, ZONE, "rack"]
TAINT_KEYS = ["dedicated", "spot"]
TAINT_VALUES = ["a", "b", ""]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
GPU = "example.com/gpu"
HUGEPAGES = "hugepages-2Mi"


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def maybe(self, probability, *options):
        """One of the options, or None."""
        return self.choice(options) if self.chance(probability) else None

    def some(self, options, most=2):
        return self.sample(options, self.randint(1, min(most, len(options))))

    def several(self, make, most=2):
        """Usually one."""
        return [make(self) for _ in range(self.choice([1, *range(1, most + 1)]))]

    def labels(self, vocabulary, probability):
        return {key: self.choice(values) for key, values in vocabulary.items() if self.chance(probability)}
