"""How a refused call shows in a conversation, which is then its own record of refusals."""

REFUSED = "Sayso did not run this call"
DECLINED = f"{REFUSED}: a person declined it. Do not try it again."
