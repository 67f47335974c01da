package tierkeeper.lib.text_test

import data.tierkeeper.lib.text

test_five_names_are_all_shown if text.some_of(["a", "b", "c", "d", "e"]) == "a, b, c, d, e"

test_further_names_are_counted if text.some_of(["a", "b", "c", "d", "e", "f", "g"]) == "a, b, c, d, e and 2 more"

test_the_article_fits_the_name if {
	text.with_article("cpu") == "a cpu"
	text.with_article("ephemeral-storage") == "an ephemeral-storage"
}
