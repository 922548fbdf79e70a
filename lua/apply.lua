-- Takes on terms that the store has committed, unless the gate has later ones. It
-- does so on a locked gate too, which may be unlocked without new terms.
apply_terms(read_state(), args.version, args.terms)
return reply{}
