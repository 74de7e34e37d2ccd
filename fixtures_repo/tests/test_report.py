import unittest

from ledger.entries import Entry
from ledger.report import render


class ReportTest(unittest.TestCase):
    def test_each_entry_has_a_line_and_the_total_comes_last(self):
        text = render([Entry("Coffee", "food", 350), Entry("Train", "travel", 1200)])
        rows = [line.split() for line in text.splitlines()]
        self.assertEqual(rows, [["Coffee", "3.50"], ["Train", "12.00"], ["Total", "15.50"]])
