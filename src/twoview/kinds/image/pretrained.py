from twoview.kinds.image.kind import Image


class PretrainedImage(Image):
    @classmethod
    def claims(cls, items, wish):
        return False
