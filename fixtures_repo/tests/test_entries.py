import unittest

from ledger.entries import Entry, total


class TotalTest(unittest.TestCase):
    def test_nothing_spent_is_zero(self):
        self.assertEqual(total([]), 0)

    def test_a_refund_is_taken_off(self):
        self.assertEqual(total([Entry("Train", "travel", 1200), Entry("Refund", "travel", -200)]), 1000)
