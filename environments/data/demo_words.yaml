# The invented films of the demo world: a genre gives the title's noun and the plot, a mood its
# adjective, and a setting its place.
genres:
  Adventure:
    nouns: [Expedition, Treasure, Voyage, Crossing, Compass, Map]
    plots: [hunts a lost treasure, leads a doomed expedition, races rivals across uncharted country, escapes with a stolen map]
  Comedy:
    nouns: [Mix-Up, Prank, Fiasco, Blunder, Holiday, Muddle]
    plots: [is mistaken for royalty, ruins three parties in one night, bluffs through an absurd new job, inherits a troublesome goat]
  Crime:
    nouns: [Heist, Racket, Getaway, Syndicate, Swindle, Payoff]
    plots: [plans one last robbery, betrays a smuggling gang, launders a mobster's fortune, goes undercover among thieves]
  Documentary:
    nouns: [Record, Testimony, Archive, Portrait, Account, Inquiry]
    plots: [is filmed through one working year, revisits a forgotten scandal on camera, records a vanishing craft, interviews the last witnesses]
  Drama:
    nouns: [Inheritance, Homecoming, Promise, Reckoning, Farewell, Burden]
    plots: [returns to an estranged family, cares for a dying father, faces an old betrayal, fights to keep the family home]
  Fantasy:
    nouns: [Dragon, Spell, Crown, Sorcerer, Prophecy, Amulet]
    plots: [wakes a sleeping dragon, bargains with a witch, learns forbidden magic, must break an ancient curse]
  Horror:
    nouns: [Haunting, Crypt, Scream, Possession, Ritual, Shadow]
    plots: [moves into a haunted house, is stalked by something unseen, disturbs a mass grave, hears the dead calling]
  Musical:
    nouns: [Ballad, Chorus, Serenade, Encore, Waltz, Melody]
    plots: [sings for a last chance at fame, forms an unlikely band, stages a show with no money, dances into a national contest]
  Mystery:
    nouns: [Riddle, Alibi, Clue, Cipher, Disappearance, Witness]
    plots: [solves a locked-room murder, traces a vanished neighbour, decodes a dead man's letters, doubts a perfect alibi]
  Romance:
    nouns: [Courtship, Kiss, Wedding, Love Letter, Sweetheart, Proposal]
    plots: [falls for a rival, meets a first love again, is torn between two suitors, writes love letters to a stranger]
  Science fiction:
    nouns: [Android, Signal, Starship, Clone, Paradox, Orbit]
    plots: [answers an alien signal, builds a thinking machine, is trapped in a time loop, meets a perfect clone]
  War:
    nouns: [Siege, Regiment, Armistice, Offensive, Garrison, Retreat]
    plots: [holds a bridge under fire, carries orders behind enemy lines, survives a long siege, joins the resistance]
moods:
  dark: [Black, Bitter, Cruel, Grim, Hollow, Bleak]
  gentle: [Quiet, Tender, Little, Soft, Kindly, Slow]
  playful: [Merry, Lucky, Curious, Dizzy, Jolly, Unlikely]
  tense: [Final, Desperate, Midnight, Burning, Sudden, Narrow]
  sweeping: [Great, Endless, Golden, Mighty, Eternal, Towering]
  wistful: [Lost, Faded, Distant, Forgotten, Autumn, Lonely]
settings:
  at sea: [Gullwater, Saltmere, Cape Orrin, Tidesend]
  in a big city: [Ninth Street, Ironmarket, Lamplight Square, Corvane]
  in a small town: [Maple Ford, Dunwhistle, Pellbrook, Otter Bend]
  in the desert: [Red Mesa, Sandreach, Drywell, Ashkar]
  in the far north: [Frosthaven, Icefjord, Norrvik, Wintermark]
  in the jungle: [Vinefall, Jaguar River, Greenhollow, Tamarru]
  in the mountains: [Eagle Pass, Highcrag, Stonehorn, Cloudridge]
  on an island: [Isle Marren, Coral Key, Skerry Point, Palm Atoll]
heroes: [a nurse, a retired pilot, a young teacher, a widow, a runaway, a cook, an engineer, a student, a farmer, a journalist]
