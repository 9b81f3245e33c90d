"""The steps of `cluster` after feature extraction: groups, flags, table and report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leafscout.arrays import IntArray
from leafscout.backbones.weights import Backbone
from leafscout.clustering.group_file import SavedGroups, save_groups
from leafscout.clustering.grouper import Grouper
from leafscout.clustering.image_similarity import NEAR_DUPLICATE_THRESHOLD
from leafscout.clustering.joining import create_groups, join_groups
from leafscout.clustering.outliers import MIN_SILHOUETTE, compute_silhouettes, detect_outliers
from leafscout.clustering.overview import describe_groups
from leafscout.clustering.results import COLUMN_DTYPES, publish_groups, save_group_results
from leafscout.clustering.similarity_graph import SimilarityGraph, build_similarity_graph
from leafscout.embeddings.extraction import PhotoFeatures, append_flags
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.worker_pool import WorkerPool
from leafscout.reporting.thumbnails import prune_thumbnails


@dataclass(frozen=True)
class GroupingPipeline:
    """Clustering of a batch from scratch, or into `previous_groups` if they are given."""

    group_count: int | None
    method: str
    seed: int
    previous_groups: SavedGroups | None
    backbone: Backbone

    def run(
        self,
        features: PhotoFeatures,
        output_directory: OutputDirectory,
        worker_pool: WorkerPool,
    ) -> pd.DataFrame:
        """Return each photo's row, and write the results if the directory is persistent.

        `output_directory` must already contain the photos' thumbnails.
        """
        directory = output_directory.path
        groups = self._assign_groups(features)
        group_numbers = np.array([groups.group_by_digest[digest] for digest in features.digests])
        graph = build_similarity_graph(features.digests, features.vectors, directory, worker_pool)
        table = _build_table(features, group_numbers, graph)
        if output_directory.is_persistent:
            save_groups(directory, groups)
            options = {"backbone": self.backbone.name, "method": self.method, "seed": self.seed}
            points = graph.points[features.vector_indices]
            results = describe_groups(table, points, groups.identity, options)
            save_group_results(directory, results)
            publish_groups(directory, results)
            prune_thumbnails(directory, set(features.digests))
        return table[list(COLUMN_DTYPES)]

    def _assign_groups(self, features: PhotoFeatures) -> SavedGroups:
        grouper = Grouper(self.group_count, method=self.method, random_state=self.seed)
        if self.previous_groups is not None:
            return join_groups(self.previous_groups, features.digests, features.vectors, grouper)
        group_numbers = grouper.fit_predict(features.vectors) + 1
        return create_groups(
            features.digests, features.vectors, group_numbers, self.backbone.reference
        )


def _build_table(
    features: PhotoFeatures, group_numbers: IntArray, graph: SimilarityGraph
) -> pd.DataFrame:
    """Return `features.photos` with each photo's group, silhouette, original and flags."""
    columns_by_digest = {
        "group": pd.array(group_numbers, "Int64"),
        "silhouette": compute_silhouettes(graph.points, group_numbers).astype(float).round(3),
        "is_outlier": detect_outliers(graph.neighbor_distances, group_numbers),
        "duplicate_set": graph.label_components(NEAR_DUPLICATE_THRESHOLD),
    }
    table = features.photos.join(pd.DataFrame(columns_by_digest, features.digests), on="digest")
    first_files = table.groupby("duplicate_set")["file"].transform("first").fillna("")
    table["duplicate_of"] = first_files.where(first_files != table["file"], "").astype(str)
    is_duplicate = table["duplicate_of"] != ""
    is_exact_duplicate = is_duplicate & table.duplicated("digest")
    table["flags"] = append_flags(
        table["flags"],
        duplicate=is_exact_duplicate,
        near_duplicate=is_duplicate & ~is_exact_duplicate,
        outlier=table["is_outlier"].eq(True),
        doubtful=table["silhouette"] < MIN_SILHOUETTE,
    )
    return table
