"""What a call does, from its tool and from the commands in it. It gives no verdict."""
