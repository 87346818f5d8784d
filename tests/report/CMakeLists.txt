reweave_test(LIBRARIES reweave_replay rapidcheck pugixml)
