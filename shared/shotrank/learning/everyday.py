"""What footage commonly shows. A text is measured against these, and not against a collection."""

_SUBJECTS = """
man, woman, child, baby, crowd, family, group of friends, old couple, face, hand, worker, soldier,
doctor, musician, athlete, tourist,
animal, pet, wildlife, fish, insect, deer, rabbit, lion, duck, pig, bear, monkey, farm animal,
vehicle, truck, van, tractor, helicopter, ship, scooter, wheel, engine, traffic,
furniture, bed, desk, shelf, lamp, cupboard, door, window, curtain, carpet, stairs, mirror,
computer, phone, camera, book, toy, bag, box, clock, tool, machine, sign, flag, umbrella, ball, hat,
shirt, shoe, guitar, painting, statue,
food, drink, fruit, cake, sandwich, cup, plate, flower, tree, grass, rock, leaf,
street, road, city, village, building, house, church, bridge, station, airport, harbour, factory,
shop, market, restaurant, office, classroom, kitchen, bedroom, living room, bathroom, garage,
corridor, gym, stadium, stage, studio, park, garden, field, forest, mountain, beach, lake, river,
desert, sky, sunset, snow, rain, fire, night scene, empty room, car park, swimming pool,
person talking, people dancing, person cooking, person eating, person reading, person sleeping,
person singing, person driving, person swimming, person climbing, person working, people playing
football, children playing, people shaking hands, people waiting, person smiling,
party, wedding, concert, meeting, race, parade, interview, lecture, sports match, accident,
cartoon, map, chart, logo, page of text, screenshot, black screen, blurry picture, close-up, view
from above, black and white picture, pattern
"""

EVERYDAY = tuple(" ".join(subject.split()) for subject in _SUBJECTS.split(","))
