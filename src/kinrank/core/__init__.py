"""One model behind one interface, `RankerCore`, with the engine, catalogue and users inside it."""
