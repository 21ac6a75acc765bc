"""A topic model with one word a view. The label is the document's share of the first topic."""

import numpy as np
from matplotlib.figure import Figure

import twoview

TOPICS, WORDS, ALPHA, COUNT = 4, 5, 0.25, 20_000
rng = np.random.default_rng(0)
shares = rng.dirichlet([ALPHA] * TOPICS, COUNT)
topics = (rng.random((2, COUNT, 1)) > shares.cumsum(1)).sum(2)
words, topic = np.eye(TOPICS * WORDS), np.arange(TOPICS * WORDS) // WORDS
X, Z = words[topics * WORDS + rng.integers(WORDS, size=topics.shape)]

# The closed forms, for every word or pair of words.
ratio = TOPICS * (ALPHA + (topic[:, None] == topic)) / (TOPICS * ALPHA + 1)
one_view = (ALPHA + (topic == 0)) / (TOPICS * ALPHA + 1)
both_views = (ALPHA + (topic == 0) + (topic == 0)[:, None]) / (TOPICS * ALPHA + 2)
mu, epsilon = ratio @ one_view / len(words), np.mean(ratio * (one_view[:, None] - both_views) ** 2)


def loss(g):
    return np.mean(ratio * np.log1p(1 / g) + np.log1p(g)) / 2


def probe(features):
    return features @ np.linalg.lstsq(features, mu, rcond=1e-2)[0]


figure = Figure((9, 3.5), layout="constrained")
left, right = figure.subplots(1, 2)
for objective, embedding in (("logistic", "landmark"), ("direct", "direct")):
    points = []
    for steps in (2, 8, 30, 400):
        model = twoview.Embedder(
            objective=objective, embedding=embedding, steps=steps, verbose=False
        )
        model.fit(X, pair=Z)
        learned = np.exp(model.pmi(words.repeat(len(words), 0), np.tile(words, (len(words), 1))))
        learned, predicted = learned.reshape(ratio.shape), probe(model.transform(words))
        points.append((loss(learned) - loss(ratio), np.mean((predicted - mu) ** 2)))
    left.loglog(*np.transpose(points), "o-", label=embedding)
    print(f"{objective}: the ratio is recovered to {np.abs(learned / ratio - 1).mean():.1%}")
    if embedding == "landmark":
        error = np.mean(ratio * (predicted[:, None] - both_views) ** 2)
        of_landmarks = 2 * np.var(one_view * ratio) / (1024 // 5)  # With probability 0.95
        print(f"Theorem 3: {error:.4f} is below {(2 * epsilon**0.5 + of_landmarks**0.5) ** 2:.4f}")
        sizes = np.array([4, 16, 64, 256])
        draws = [rng.integers(len(words), size=(300, m)) for m in sizes]
        errors = [np.mean(((learned * one_view)[:, z].mean(2).T - mu) ** 2) for z in draws]
        power = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
        print(f"landmark error falls as m to the power {power:.2f}")
    else:
        bound = np.mean(shares[:, 0] ** 2) * np.mean((learned - ratio) ** 2)
        print(f"Lemma 6: {points[-1][1]:.2g} is below {bound:.2g}")
left.set(xlabel="excess contrastive loss", ylabel="probe's error against μ")
left.legend()
right.loglog(sizes, errors, "o-", sizes, errors[0] * sizes[0] / sizes, "k:")
right.set(xlabel="landmarks m", ylabel="error, and 1/m dotted")
figure.savefig("topics.png")
