"""The creators that ship. `conf/creator` names them."""
