from twoview.kinds.text.kind import Text


class PretrainedText(Text):
    @classmethod
    def claims(cls, items, wish):
        return False
