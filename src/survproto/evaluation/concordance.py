from survproto.concordance import harrell_c, paper_auc

__all__ = ["harrell_c", "paper_auc"]
