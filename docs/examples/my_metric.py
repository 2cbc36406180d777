"""A metric of your own: the mean rating of each round's picks."""

from recdrift.analysis import Metric, Values


class MeanRating(Metric):
    def measure(self, world):
        ratings = world.table("picks").groupby("round")["rating"].mean()
        yield Values("mean_rating", ratings.index, ratings)
