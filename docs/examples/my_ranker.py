"""A recommender of your own: what the people who share a user's items chose most."""

from collections import Counter

from recdrift.environments.ranking.lists import ListRanker


class AlsoChosen(ListRanker):
    def train(self, interactions):
        self.items_of = interactions.groupby("user")["item"].agg(list).to_dict()
        self.users_of = interactions.groupby("item")["user"].agg(list).to_dict()

    def recommend(self, visits, count):
        catalogue = self.dataset.items["item"].tolist()
        slates = []
        for visit in visits:
            peers = {user for item in visit.history[-3:] for user in self.users_of.get(item, [])}
            votes = Counter(item for peer in peers for item in self.items_of[peer])
            allowed = [item for item in catalogue if item not in visit.exclude]
            slates.append(sorted(allowed, key=lambda item: -votes[item])[:count])
        return slates
