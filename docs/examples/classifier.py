"""A classifier for the Wisconsin breast cancer data (Wolberg, Street and Mangasarian 1995).

It needs scikit-learn, which has the data. The columns range from thousandths to thousands.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import neat_gym

data = load_breast_cancer()
signs = np.where(data.target == 1, 1.0, -1.0)
rows, test_rows, labels, test_labels = train_test_split(data.data, signs, random_state=0)


def fit(networks, seed):
    outputs = networks.map(rows)[:, :, 0]
    return -((outputs - labels) ** 2).mean(axis=1)


result = neat_gym.evolve(
    fit, 30, 1, together=True, input_names=data.feature_names, max_evaluations=2000, seed=0
)
accuracy = np.mean(np.sign(result.network.map(test_rows)[:, 0]) == test_labels)
print(f"{accuracy:.1%} right, on {len(test_rows)} rows that it had not seen")
assert accuracy > 0.9
