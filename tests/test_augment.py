"""What the student is shown in place of the labelled frames."""

import numpy as np

from ocr_rt.export.teaching.augment import on_another_table

TABLE, RED, ARM = (120, 95, 75), (200, 30, 30), (240, 240, 240)


def test_another_table_shows_through_a_hole_and_leaves_the_objects_and_the_arm_as_they_were():
    rgb, labels = np.full((64, 64, 3), TABLE, np.uint8), np.zeros((64, 64), np.uint8)
    ring, hole, like_the_table, arm = np.s_[4:20, 4:20], np.s_[10:14, 10:14], np.s_[30:40, 4:14], np.s_[:, 56:]
    rgb[ring], rgb[hole], rgb[arm] = RED, TABLE, ARM
    labels[ring], labels[like_the_table] = 1, 2
    is_kept = (rgb != TABLE).any(axis=2) | (labels == 2)

    random, tables = np.random.default_rng(0), []
    for _ in range(50):
        repainted = on_another_table(rgb, labels, 2, random)
        np.testing.assert_array_equal(repainted[is_kept], rgb[is_kept])
        (table,) = np.unique(repainted[~is_kept], axis=0)
        tables.append(table)
    assert set(np.argmax(tables, axis=1)) == {0, 1, 2}
