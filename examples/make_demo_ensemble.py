"""Make the ensemble of ``wick demo``: a matrix M for each verb, with ``"verb noun" ~ M noun``.

    pip install sentence-transformers
    python examples/make_demo_ensemble.py [demo.npz]

The model is downloaded on the first run. Embedding the 36,000 phrases takes about a minute.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA

import graphinv as gi
from graphinv.lexical import regression

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
D = 30

VERBS = """
accept add admire admit adopt advise affect allow announce annoy answer approach approve argue
arrange arrest ask attach attack attract avoid bake ban beat begin believe bend bite blame bless
block blow boil borrow bother break bring brush build burn bury buy call calm cancel capture carry
carve catch celebrate change charge chase check chew choose chop clean clear climb close collect
comfort compare complete confuse connect consider contain control cook copy count cover crack create
cross crush cure cut damage decorate defeat defend deliver demand deny describe deserve design
destroy develop dig discover discuss dislike divide drag draw dress drink drive drop dry earn eat
embrace employ empty encourage end enjoy enter escape examine expect explain explore export face
fear feed feel fetch fight fill find finish fix flip fold follow forbid forget forgive free freeze
frighten fry gather get give grab greet grind grow guard guess guide handle hang harm hate heal hear
heat help hide hire hit hold hug hunt hurt identify ignore imagine import improve include increase
inform inherit injure inspect insult introduce invent invite join judge keep kick kill kiss knock
know launch lead learn leave lend lick lift like load lock lose love lower make manage mark marry
measure meet melt mend mention miss mix move name need notice obey observe obtain offend offer open
order organize own pack paint pass pay peel photograph pick place plan plant play please polish pour
praise prefer prepare present press prevent print produce promise protect prove provide pull punish
push question raise reach read receive recognize recommend record reduce refuse reject release
remember remove rent repair repeat replace report request rescue respect return reveal ride rob roll
rub ruin save scare scratch search see seek seize select sell send separate serve sew shake share
shoot show shut sign sink smash smell solve spend spill split spoil squeeze start steal stir stop
store stretch strike study suggest supply support surprise surround swallow sweep take taste teach
tear tell test thank threaten throw tie touch train trap treat trust try turn twist understand
unlock use visit wake want warn wash waste watch wear weigh welcome win wipe wrap write
"""

NOUNS = """
apples bread cheese coffee eggs meat milk rice soup wine birds cats cows dogs fish horses insects
lions sheep snakes babies children doctors enemies farmers friends kings mothers soldiers teachers
bags bottles boxes chairs clocks doors knives lamps tables windows bicycles boats cars planes trains
bridges churches cities gardens houses roads schools shops fire flowers grass ice mountains rain
rivers sand stones trees water clothes hats rings shoes books films letters maps music pictures
poems stories computers engines guns phones tools glass gold oil paper wood blood eyes hair hands
dreams games ideas jobs laws money numbers prices secrets wars
"""

pairs = pd.DataFrame(product(VERBS.split(), NOUNS.split()), columns=["verb", "object"])
texts = [*NOUNS.split(), *(pairs["verb"] + " " + pairs["object"])]
embeddings = SentenceTransformer(MODEL).encode(texts, batch_size=256, normalize_embeddings=True)
reduced = PCA(D, svd_solver="covariance_eigh").fit_transform(embeddings.astype(float))
vectors = gi.Vectors(reduced, texts)

verbs = regression(pairs, vectors, phrases=vectors)
path = sys.argv[1] if len(sys.argv) > 1 else "demo.npz"
np.savez_compressed(path, matrices=np.asarray(verbs, np.float32), labels=verbs.labels)
print(f"Wrote {path}: {verbs}, with the penalty {verbs.settings['penalty']:.3g}")
