import unittest

from ledger.money import format_cents


class FormatTest(unittest.TestCase):
    def test_cents_have_two_digits(self):
        self.assertEqual(format_cents(1205), "12.05")

    def test_a_refund_keeps_its_amount(self):
        self.assertEqual(format_cents(-150), "-1.50")
